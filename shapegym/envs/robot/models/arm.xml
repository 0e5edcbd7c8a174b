<!-- A five-joint arm with a two-finger gripper. kinematics.py holds the same lengths. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast" iterations="10" ls_iterations="8" tolerance="1e-6"/>
  <visual>
    <global offwidth="400" offheight="320"/>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.4 0.4 0.4"/>
    <quality shadowsize="1024" offsamples="2"/>
  </visual>
  <default>
    <geom contype="0" conaffinity="0" solref="0.02 1" solimp="0.95 0.99 0.001"/>
    <default class="link">
      <joint armature="0.6" axis="0 1 0"/>
      <geom type="capsule" size="0.028" mass="0.4" rgba="0.9 0.55 0.15 1"/>
      <position kp="1500" dampratio="1" forcerange="-60 60"/>
    </default>
    <default class="finger">
      <joint type="slide" armature="0.2" damping="10" range="0 0.045"/>
      <geom type="capsule" size="0.007" mass="0.02" contype="1" friction="1.5" priority="1"
            rgba="0.2 0.2 0.25 1"/>
      <position kp="500" kv="5" forcerange="-10 10"/>
    </default>
  </default>
  <worldbody>
    <light pos="0.5 -0.3 1.5" dir="-0.1 0.2 -1" diffuse="0.5 0.5 0.5"/>
    <camera name="view" pos="0.82 -0.62 0.56" xyaxes="0.76 0.65 0 -0.29 0.34 0.89"/>
    <geom type="plane" size="30 30 1" contype="2" friction="0.5" rgba="0.72 0.74 0.78 1"/>
    <site name="goal" size="0.022" rgba="0.1 0.8 0.3 0.6"/>
    <geom type="cylinder" size="0.06 0.07" pos="0 0 0.07" rgba="0.25 0.27 0.32 1"/>
    <body pos="0 0 0.18" gravcomp="1" childclass="link">
      <joint name="yaw" axis="0 0 1"/>
      <geom type="sphere" size="0.05"/>
      <body gravcomp="1">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0.32 0 0"/>
        <body pos="0.32 0 0" gravcomp="1">
          <joint name="elbow"/>
          <geom fromto="0 0 0 0.32 0 0" size="0.022"/>
          <body pos="0.32 0 0" gravcomp="1">
            <joint name="wrist"/>
            <joint name="roll" axis="0 0 1"/>
            <geom type="box" size="0.02 0.055 0.012" pos="0 0 -0.035" mass="0.2" rgba="0.25 0.27 0.32 1"/>
            <body pos="0 0.007 0" gravcomp="1" childclass="finger">
              <joint name="left" axis="0 1 0"/>
              <geom fromto="0.009 0 -0.045 0.009 0 -0.128"/>
              <geom fromto="-0.009 0 -0.045 -0.009 0 -0.128"/>
            </body>
            <body pos="0 -0.007 0" gravcomp="1" childclass="finger">
              <joint name="right" axis="0 -1 0"/>
              <geom fromto="0.009 0 -0.045 0.009 0 -0.128"/>
              <geom fromto="-0.009 0 -0.045 -0.009 0 -0.128"/>
            </body>
          </body>
        </body>
      </body>
    </body>
    <!-- scene -->
  </worldbody>
  <actuator>
    <position class="link" joint="yaw"/>
    <position class="link" joint="shoulder"/>
    <position class="link" joint="elbow"/>
    <position class="link" joint="wrist"/>
    <position class="link" joint="roll"/>
    <position class="finger" joint="left"/>
    <position class="finger" joint="right"/>
  </actuator>
</mujoco>
