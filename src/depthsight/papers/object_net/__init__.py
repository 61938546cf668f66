"""The 32x32 object network of Santana, Dockendorf and Principe."""
