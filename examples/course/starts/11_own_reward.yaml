task_weight: 0
signals:
  x: obs % 9
  y: obs // 9 % 9
  carrying: obs // 81
  to_depot: abs(x - 8) + abs(y - 1)
  to_customer: abs(x - 1) + abs(y - 8)
terms:
  closer:
    kind: dense
    value: prev(to_customer) - to_customer if carrying else prev(to_depot) - to_depot
    weight: 0.1
  pickup: {kind: dense, value: carrying > prev(carrying)}
  delivery: {kind: dense, value: terminated, weight: 5}
