<?xml version='1.0' encoding='utf-8'?>
<robot name="twin">
  <mujoco>
    <compiler discardvisual="false" strippath="false" />
    <option noslip_iterations="50" noslip_tolerance="1e-9" />
  </mujoco>
  <link name="base">
    <inertial>
      <origin xyz="-0.00137729693 -0.00112397418 0.00545411988" rpy="0 0 0" />
      <mass value="0.266032989" />
      <inertia ixx="0.00230631856" ixy="2.86179543e-06" ixz="2.19186163e-06" iyy="0.00128311436" iyz="-2.20486648e-06" izz="0.00358041385" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/0_base.obj" />
      </geometry>
      <material name="base">
        <color rgba="0.563 0.344 0.324 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece0.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece1.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece2.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece3.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece4.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/0_base_piece5.obj" />
      </geometry>
    </collision>
  </link>
  <link name="part_1">
    <inertial>
      <origin xyz="0.112075916 -6.63857789e-05 0.0287038549" rpy="0 0 0" />
      <mass value="0.268991595" />
      <inertia ixx="0.00237083908" ixy="7.45269647e-07" ixz="-0.000271491575" iyy="0.00124579183" iyz="-2.62268184e-07" izz="0.00348319996" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/1_part_1.obj" />
      </geometry>
      <material name="part_1">
        <color rgba="0.532 0.343 0.351 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="collision/1_part_1_piece0.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/1_part_1_piece1.obj" />
      </geometry>
    </collision>
    <collision>
      <geometry>
        <mesh filename="collision/1_part_1_piece2.obj" />
      </geometry>
    </collision>
  </link>
  <joint name="joint_1" type="revolute">
    <parent link="base" />
    <child link="part_1" />
    <origin xyz="-0.115725257 0.00138224161 0.0124437515" rpy="0 0 0" />
    <axis xyz="0.000217004293 -0.999999975 -5.15974705e-05" />
    <limit lower="0" upper="1.54012198" effort="7.43896638" velocity="3" />
    <dynamics damping="0.0743896638" friction="0.44362009" />
  </joint>
</robot>
