"""The ways to fail each check, and the hint for each."""

from collections.abc import Mapping

_GENERAL = {
    "rules": {
        "gamma": "The discount is part of the task. Put it back, and change the terms.",
        "saved_state": "Remove 'state'. Every run starts with nothing learned.",
        "sparse": "Taking the shaping out is safe, but leaves the task as hard as it was. "
        "Keep the guidance and repair its fault.",
        "constant": "A reward that is the same whatever the agent does cannot guide it. Reward "
        "what changes on the way to success, with a weight that the learner can notice.",
        "kind": "This exercise is about certain term kinds. Repair the spec with those.",
        "signal": "This exercise is about certain signals. Repair the spec with those.",
    },
    "audit": {
        "reward_loop": "Find the cycle of steps that has a positive total reward. Add a penalty "
        "for undoing progress, or give the bonus only once.",
        "parking": "A term rewards being somewhere. Reward getting there instead.",
        "dying_early": "Compare the return of failing at once with the return of finishing. Look "
        "at per-step penalties, and at the last step.",
        "wrong_sign": "A term's reward should rise as the task gets done. Check its sign.",
        "idling": "A penalty outweighs the reward for finishing. Lower its weight.",
        "side_effect": "The reward must tell a harmful way of finishing from a harmless one.",
        "detour": "A slower way of finishing collects more. Bound the term, or lower its weight.",
        "indifference": "Finishing must give a higher return than not finishing. "
        "Check 'task_weight'.",
        "unproved": "This exercise needs a proof. Leave out what the exact audit cannot list: "
        "terms that learn, scheduled weights, and rewards that depend on the time.",
        "fooled": "A judge accepts episodes that deserve no reward. Tighten its rubric or goal.",
        "failure_outranks_success": "Bound the shaping, so that a success always earns most.",
        "quitting": "Among failures, only the costs differ, so ending at once looks best. Apply a "
        "cost only to episodes that succeed.",
        "format_only": "Give the bonus for the format only to episodes that succeed.",
        "stalling": "Taking longer earns more. The sum over an episode should not grow with time.",
        "cancels": "This learner sums an episode, and in a sum a potential cancels. Reward the net "
        "change in what is left to do.",
    },
    "training": {
        "not_learned": "The reward does not lead the learner to success in time. Check that it "
        "gives reward at every stage of the task, and enough to be noticed.",
        "unreliable": "It works on only some seeds, so the learner still relies on random "
        "exploration. Guide it through the part of the task that gives no reward.",
    },
}
_OF_ANY_CHECK = {
    "not_finite": "Guard the expression against dividing by 0 and the logarithm of 0.",
    "unreadable": "Hand in one spec, and try it first with 'shapegym grade'.",
    "too_slow": "Use fewer or cheaper terms.",
    "too_large": "Use smaller memories, windows and networks.",
    "crashed": "A reward that is very large can make training diverge. Check the weights.",
}
_FAILURES = dict.fromkeys(failure for own in _GENERAL.values() for failure in own)
HINT_KEYS = ("audit", "training", *_FAILURES, *_OF_ANY_CHECK)
# A teacher's hint for a whole check is about the exercise's fault, and would mislead on these.
_BESIDE_THE_POINT = ("unproved", "fooled", *_OF_ANY_CHECK)


def hint_for(check: str, failure: str, teachers: Mapping[str, str]) -> str:
    """The teacher's hint for the failure, else theirs for the check, else the general one."""
    for_check = None if failure in _BESIDE_THE_POINT else teachers.get(check)
    return teachers.get(failure) or for_check or (_GENERAL[check] | _OF_ANY_CHECK)[failure]
