import os

from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test workers fill the cores
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
