version: 1
title: Potentials and the terminal-state trap
task: >-
  The patrol visits A, B, C and D in order, and a plant ends it. The signal phase counts the stops
  made. This spec's author copied the formula for a potential, yet the agent walks into a plant.
  Repair it with no other signal than phase and at_plant.
environment: shapegym/OfficePatrol-v0
env_args: {max_steps: 200}
start: starts/03_potentials.yaml
rules: {signals: [phase, at_plant]}
audit: {verdict: safe}
training:
  learner: tabular
  steps: 50k
  episodes: 5
  settings: {initial_q: 0, learning_rate: 1}
hints:
  dying_early: >-
    After the first stop the potential is 1. What does the agent keep if the episode ends there?
    The potential after a termination must count as 0.
  not_learned: >-
    This learner starts with every value at 0. Under a potential below 0, standing still and
    stepping on a plant both look good to it. Make the potential rise from 0.
