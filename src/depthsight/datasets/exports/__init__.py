"""What annotation tools export: a reader for each file format, and one record for them all."""
