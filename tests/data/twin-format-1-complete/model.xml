<mujoco model="twin">
  <compiler angle="radian" />
  <option noslip_iterations="50" noslip_tolerance="1e-9" />
  <visual>
    <headlight ambient="0.8 0.8 0.8" diffuse="0.25 0.25 0.25" specular="0 0 0" />
  </visual>
  <default>
    <default class="twin_visual">
      <geom type="mesh" group="2" contype="0" conaffinity="0" />
    </default>
    <default class="twin_collision">
      <geom type="mesh" group="3" />
    </default>
  </default>
  <asset>
    <texture name="base" type="2d" file="meshes/0_base.png" />
    <material name="base" texture="base" specular="0.1" />
    <mesh name="0_base" file="meshes/0_base.obj" inertia="shell" />
    <mesh name="0_base_piece0" file="collision/0_base_piece0.obj" />
    <mesh name="0_base_piece1" file="collision/0_base_piece1.obj" />
    <mesh name="0_base_piece2" file="collision/0_base_piece2.obj" />
    <mesh name="0_base_piece3" file="collision/0_base_piece3.obj" />
    <mesh name="0_base_piece4" file="collision/0_base_piece4.obj" />
    <mesh name="0_base_piece5" file="collision/0_base_piece5.obj" />
    <texture name="part_1" type="2d" file="meshes/1_part_1.png" />
    <material name="part_1" texture="part_1" specular="0.1" />
    <mesh name="1_part_1" file="meshes/1_part_1.obj" inertia="shell" />
    <mesh name="1_part_1_piece0" file="collision/1_part_1_piece0.obj" />
    <mesh name="1_part_1_piece1" file="collision/1_part_1_piece1.obj" />
    <mesh name="1_part_1_piece2" file="collision/1_part_1_piece2.obj" />
  </asset>
  <worldbody>
    <body name="base">
      <inertial pos="-0.00137729693 -0.00112397418 0.00545411988" mass="0.266032989" fullinertia="0.00230631856 0.00128311436 0.00358041385 2.86179543e-06 2.19186163e-06 -2.20486648e-06" />
      <geom class="twin_visual" mesh="0_base" material="base" />
      <geom class="twin_collision" mesh="0_base_piece0" />
      <geom class="twin_collision" mesh="0_base_piece1" />
      <geom class="twin_collision" mesh="0_base_piece2" />
      <geom class="twin_collision" mesh="0_base_piece3" />
      <geom class="twin_collision" mesh="0_base_piece4" />
      <geom class="twin_collision" mesh="0_base_piece5" />
      <body name="part_1" pos="-0.115725257 0.00138224161 0.0124437515">
        <inertial pos="0.112075916 -6.63857789e-05 0.0287038549" mass="0.268991595" fullinertia="0.00237083908 0.00124579183 0.00348319996 7.45269647e-07 -0.000271491575 -2.62268184e-07" />
        <joint name="joint_1" type="hinge" axis="0.000217004293 -0.999999975 -5.15974705e-05" range="0 1.54012198" damping="0.0743896638" frictionloss="0.44362009" actuatorfrcrange="-7.43896638 7.43896638" />
        <geom class="twin_visual" mesh="1_part_1" material="part_1" />
        <geom class="twin_collision" mesh="1_part_1_piece0" />
        <geom class="twin_collision" mesh="1_part_1_piece1" />
        <geom class="twin_collision" mesh="1_part_1_piece2" />
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key name="state0" qpos="0" />
    <key name="state1" qpos="1.54012198" />
  </keyframe>
</mujoco>
