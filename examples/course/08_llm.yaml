version: 1
title: Rewards from a language model
task: >-
  A small model wrote these stages. They are a potential, so the audit proves them safe, and PPO
  learns nothing from them. Review them as you would a colleague's, and repair them.
environment: shapegym/DoorKey-8x8-v0
start: starts/08_llm.yaml
rules: {kinds: [stages]}
audit: {verdict: safe, max_regret: 0.05, levels: 3}
training: {steps: 120k, success_rate: 0.7}
hints:
  training: >-
    Follow the stages through an episode. A stage is skipped if its 'until' already holds, and the
    door is locked from the start. Then ask of each stage whether its distance leads to its 'until'.
