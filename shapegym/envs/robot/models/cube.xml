<body>
  <freejoint/>
  <geom type="box" size="0.022 0.022 0.022" mass="0.1" conaffinity="3" friction="0.5" rgba="0.2 0.4 0.9 1"/>
</body>
