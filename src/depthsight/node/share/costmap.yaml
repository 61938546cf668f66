# Nav2's costmaps with depthsight's obstacles. Copy `depthsight_layer` into your own parameters, and
# name it in `plugins` before the inflation. It is a layer of its own, since a laser's rays pass
# over low boxes and drops, and would clear them from a shared one.
local_costmap:
  local_costmap:
    ros__parameters:
      update_frequency: 10.0
      publish_frequency: 2.0
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 6
      height: 6
      resolution: 0.05
      robot_radius: 0.22
      plugins: ["depthsight_layer", "inflation_layer"]
      depthsight_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        # depthsight has judged the heights against the floor. Nav2 would judge them against z = 0
        # of the costmap's frame, which the robot leaves on every ramp, so these let all through.
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
        observation_sources: obstacles clearing
        obstacles:
          topic: /depthsight/obstacles
          data_type: "PointCloud2"
          marking: true
          clearing: false
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          obstacle_max_range: 4.0
          # Seconds. Without a cloud for so long the costmap is not current, and Nav2 waits.
          expected_update_rate: 1.0
        clearing:
          topic: /depthsight/clearing
          data_type: "PointCloud2"
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 5.0
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
        cost_scaling_factor: 3.0
        inflation_radius: 0.55

global_costmap:
  global_costmap:
    ros__parameters:
      update_frequency: 2.0
      publish_frequency: 1.0
      global_frame: map
      robot_base_frame: base_link
      resolution: 0.05
      robot_radius: 0.22
      track_unknown_space: true
      plugins: ["static_layer", "depthsight_layer", "inflation_layer"]
      static_layer:
        plugin: "nav2_costmap_2d::StaticLayer"
        map_subscribe_transient_local: true
      depthsight_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        min_obstacle_height: -100.0
        max_obstacle_height: 100.0
        observation_sources: obstacles clearing
        obstacles:
          topic: /depthsight/obstacles
          data_type: "PointCloud2"
          marking: true
          clearing: false
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          obstacle_max_range: 4.0
        clearing:
          topic: /depthsight/clearing
          data_type: "PointCloud2"
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 5.0
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
        cost_scaling_factor: 3.0
        inflation_radius: 0.55
