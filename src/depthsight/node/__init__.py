"""`depthsight ros`: a live ROS 2 node. Only `rclpy_node` imports ROS."""
