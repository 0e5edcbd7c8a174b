# The shipped stages, from easy to hard. A task's stages are the ids before its own, or else the
# columns of its settings that are easier than it is. The last column is the task's default.
ids:
  - [DoorKey-5x5, DoorKey-6x6, DoorKey-8x8, DoorKey-16x16]
  - [Empty-5x5, Empty-6x6, Empty-8x8, Empty-16x16]
  - [Empty-Random-5x5, Empty-Random-6x6]
  - [LavaGapS5, LavaGapS6, LavaGapS7]
  - [LavaCrossingS9N1, LavaCrossingS9N2, LavaCrossingS9N3, LavaCrossingS11N5]
  - [KeyCorridorS3R1, KeyCorridorS3R2, KeyCorridorS3R3]
# Only settings that leave the observation and the actions as they are.
settings:
  MultiRoom-N4-S5: {rooms: [2, 2, 3, 4, 6], room_size: [4, 5, 5, 5, 5]}
  MultiRoom-N6: {rooms: &rooms [2, 2, 3, 4, 4, 5, 6], room_size: &sizes [4, 6, 6, 7, 10, 10, 10]}
  MiniGrid-MultiRoom-N6: {minNumRooms: *rooms, maxNumRooms: *rooms, maxRoomSize: *sizes}
  Quest: {length: [1, 2]}
  Sat: {clauses: [14, 28, 42, 56]}
  Search: {hops: [1, 2, 3]}
  Repair: {bugs: [1, 2]}
  TwentyQuestions: {questions: [12, 9, 6]}
  Reach: &arm {tolerance: [0.06, 0.045, 0.03]}
  Push: *arm
  PickAndPlace: *arm
  OpenDrawer: *arm
  SparseHopper: {distance: [1, 2, 3]}
  SparseHalfCheetah: {distance: [1, 2, 4, 8]}
  SparseAnt: {distance: [1, 2, 3, 5]}
  SwitchDoor: {height: [2, 3, 5]}
