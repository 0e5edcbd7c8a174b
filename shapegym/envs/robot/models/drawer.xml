<!-- The cabinet's two joints are too heavy to move; they let each level place it. -->
<body>
  <joint type="slide" axis="1 0 0" armature="1e6" damping="1e7"/>
  <joint type="slide" axis="0 1 0" armature="1e6" damping="1e7"/>
  <geom type="box" size="0.09 0.09 0.004" pos="0.17 0 0.096" rgba="0.5 0.35 0.22 1"/>
  <geom type="box" size="0.09 0.004 0.046" pos="0.17 0.086 0.046" rgba="0.5 0.35 0.22 1"/>
  <geom type="box" size="0.09 0.004 0.046" pos="0.17 -0.086 0.046" rgba="0.5 0.35 0.22 1"/>
  <body pos="0 0 0.05">
    <joint type="slide" axis="-1 0 0" range="0 0.17" damping="12" frictionloss="1"/>
    <geom type="box" size="0.088 0.08 0.04" pos="0.166 0 0" mass="0.4" conaffinity="1" rgba="0.8 0.62 0.4 1"/>
    <geom type="capsule" size="0.005" fromto="0 0 0 0.08 0 0" mass="0.01" conaffinity="1" rgba="0.3 0.3 0.35 1"/>
    <geom type="box" size="0.014 0.022 0.016" mass="0.02" conaffinity="1" rgba="0.2 0.4 0.9 1"/>
  </body>
</body>
