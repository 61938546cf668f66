"""ROS messages, to and from depthsight's values."""
