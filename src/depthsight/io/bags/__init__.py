"""ROS 1, ROS 2 and RealSense recordings, read without ROS."""
