<mujoco>
  <option timestep="0.025" integrator="implicitfast"/>
  <visual>
    <global offwidth="400" offheight="320"/>
    <headlight ambient="0.5 0.5 0.5" diffuse="0.4 0.4 0.4"/>
  </visual>
  <default>
    <geom type="box" contype="0" conaffinity="1" condim="1" solref="0.05 1" rgba="0.45 0.48 0.56 1"/>
    <joint type="slide" damping="3"/>
    <motor gear="9"/>
  </default>
  <worldbody>
    <geom type="plane" size="30 30 1" conaffinity="0" rgba="0.85 0.86 0.9 1"/>
    <site name="goal" size="0.3" rgba="0.1 0.8 0.3 0.8"/>
    <body pos="0 0 0.2">
      <joint name="x" axis="1 0 0"/>
      <joint name="y" axis="0 1 0"/>
      <geom type="sphere" size="0.2" mass="1" contype="1" conaffinity="0" rgba="0.9 0.45 0.1 1"/>
    </body>
    <!-- scene -->
  </worldbody>
  <actuator>
    <motor joint="x"/>
    <motor joint="y"/>
  </actuator>
</mujoco>
