"""Objects in a scene, and the gallery that names them."""
