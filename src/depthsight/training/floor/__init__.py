"""Trains what finds the floor and the turn: units added to an encoder's probe, and the judge."""
