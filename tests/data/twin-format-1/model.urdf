<?xml version='1.0' encoding='utf-8'?>
<robot name="twin">
  <mujoco>
    <compiler discardvisual="false" strippath="false" />
  </mujoco>
  <link name="base">
    <inertial>
      <origin xyz="0 -3.46944695e-18 0.05" rpy="0 0 0" />
      <mass value="0.55" />
      <inertia ixx="0.00658521667" ixy="5.96311195e-20" ixz="2.98155597e-20" iyy="0.00379355" iyz="0" izz="0.00846021667" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/0_base.obj" />
      </geometry>
      <material name="base">
        <color rgba="0.6 0.4 0.2 1" />
      </material>
    </visual>
  </link>
  <link name="lid">
    <inertial>
      <origin xyz="0.1 0 0.005" rpy="0 0 0" />
      <mass value="0.325" />
      <inertia ixx="0.00259596404" ixy="-2.20228566e-21" ixz="2.20228566e-21" iyy="0.00119179738" iyz="0" izz="0.00377158904" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/1_lid.obj" />
      </geometry>
      <material name="lid">
        <color rgba="0.2 0.4 0.6 1" />
      </material>
    </visual>
  </link>
  <joint name="hinge" type="revolute">
    <parent link="base" />
    <child link="lid" />
    <origin xyz="-0.1 0 0.1" rpy="0 0 0" />
    <axis xyz="0 -1 0" />
    <limit lower="0" upper="1.5" effort="7.97699895" velocity="3" />
    <dynamics damping="0.0797699895" />
  </joint>
</robot>
