description: Every agent is paid the team's mean task reward.
task_share: 1
terms: {}
