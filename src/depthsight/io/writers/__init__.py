"""Results as label pictures, point clouds and recordings."""
