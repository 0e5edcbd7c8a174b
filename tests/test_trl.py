"""Real TRL trainers, on tiny models with random weights."""

import json
import string

import gymnasium as gym
import numpy as np
import pytest
import torch
import transformers
from datasets import Dataset
from peft import PeftModel
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

import shapegym.trl
from shapegym import InputError, credit
from shapegym.agents import evaluate, train
from shapegym.benchmark import compare, report
from shapegym.rollouts import rollout
from shapegym.rollouts.policy import scripted
from shapegym.trl import grpo_arguments, reward_funcs
from shapegym.trl.chat import ChatFormat
from shapegym.trl.facts import policy_facts
from shapegym.trl.sampling import Sampler, Sampling
from tests.tiny_models import CHAT_CONFIGS, chat_model

SAT, TINY = "shapegym/Sat-v0", {"difficulty": "tiny", "max_steps": 2}
SPEC = {
    "gamma": 0.9,
    "terms": {
        "size": {"kind": "length", "budget": 10, "weight": -1},
        "letters": {"kind": "dense", "value": "matches(reply, '[a-z]') * step", "weight": 0.5},
        "near": {"kind": "potential", "value": "-unsatisfied"},
    },
}
CHATML = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
pytestmark = pytest.mark.filterwarnings("ignore:You are using `rollout_func`")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("model"))


def loaded(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return transformers.AutoModelForCausalLM.from_pretrained(name), tokenizer


def config(folder, kind=GRPOConfig, **more):
    own = {"use_cpu": True, "bf16": False, "activation_checkpointing": False, "max_steps": 2}
    own |= {"num_generations": 4, "per_device_train_batch_size": 2, "logging_steps": 1}
    own |= {"gradient_accumulation_steps": 4, "max_completion_length": 5, "learning_rate": 1e-2}
    return kind(str(folder), report_to="none", save_strategy="no", **own | more)


def weights(network):
    return torch.cat([one.detach().flatten() for one in network.parameters()])


def test_two_real_steps_log_the_wrapper_s_totals_and_mask_the_environment(model, tmp_path):
    given, batches = grpo_arguments(SAT, SPEC, env_kwargs=TINY, levels=16), []
    rollouts = given["rollout_func"]

    def recording(prompts, trainer):
        batches.append((rollouts(prompts, trainer), rollouts.episodes))
        return batches[-1][0]

    trainer = GRPOTrainer(model, args=config(tmp_path), **given | {"rollout_func": recording})
    before = weights(trainer.model)
    trainer.train()
    assert trainer.state.global_step == 2 and (weights(trainer.model) != before).any()
    env, tokenizer = gym.make(SAT, view="text", reward=SPEC, **TINY), trainer.processing_class
    for (columns, episodes), logs in zip(batches, trainer.state.log_history[:2], strict=True):
        assert [len({one.seed for one in episodes[n : n + 4]}) for n in (0, 4)] == [1, 1]
        again = [
            rollout(env, scripted(env.action_space, one.actions), one.seed) for one in episodes
        ]
        for name in ("task", *SPEC["terms"]):
            totals = [one.infos[-1]["episode_terms"][name] for one in again]
            assert logs[f"rewards/{name}/mean"] == pytest.approx(np.mean(totals), abs=1e-6)
        for one, ids, mask in zip(
            again, columns["completion_ids"], columns["env_mask"], strict=True
        ):
            own, shown = (np.compress(np.equal(mask, kept), ids) for kept in (1, 0))
            assert tokenizer.decode(shown).strip() == one.observations[1].strip()
            said = tokenizer.decode(own, skip_special_tokens=True)
            assert [c for c in said if c in string.printable] == [
                c for c in "".join(one.actions) if c in string.printable
            ]


def gradient(kind, model, folder, reward, **options):
    """Of one batch, in which replies of one token make some episodes identical."""
    args = config(
        folder,
        max_completion_length=1,
        top_k=2,
        max_steps=1,
        optim="sgd",
        max_grad_norm=0,
        scale_rewards="none",
    )
    trainer = kind(
        model, args=args, **options, **grpo_arguments(SAT, reward, env_kwargs=TINY, levels=16)
    )
    before = weights(trainer.model)
    trainer.train()
    return weights(trainer.model) - before


def test_skipping_and_merging_episodes_leaves_trl_s_own_update(model, tmp_path):
    spec = {"terms": {"odd": {"kind": "dense", "value": "matches(reply, '[ -Z]') + len(reply)"}}}
    theirs = gradient(GRPOTrainer, model, tmp_path, spec)
    ours = gradient(shapegym.trl.EstimatorTrainer, model, tmp_path, spec, estimator="dr_grpo")
    assert theirs.abs().max() > 1e-4 and torch.allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("estimator", credit.ESTIMATORS)
def test_each_estimator_s_advantages_reach_the_tokens_of_their_turns(estimator, model, tmp_path):
    given, batches = grpo_arguments(SAT, SPEC, env_kwargs=TINY, levels=16), []

    class Recording(shapegym.trl.EstimatorTrainer):
        def _generate_and_score_completions(self, inputs):
            batches.append(batch := super()._generate_and_score_completions(inputs))
            return batch

    Recording(model, args=config(tmp_path, max_steps=1), estimator=estimator, **given).train()
    episodes, found = given["rollout_func"].episodes, batches[0]["advantages"].numpy()
    seen = [one.observations[:-1] for one in episodes]
    groups = credit.Groups.of(
        [one.term_rewards() for one in episodes], seen, 4, 0.9, {"size": -1, "letters": 0.5}
    )
    expected = credit.advantages(estimator, groups).reshape(8, 2)
    if found.ndim == 2:
        last = batches[0]["completion_mask"].sum(1) - 1
        assert found[range(8), last] == pytest.approx(expected[:, 1], abs=1e-5)
    assert found.reshape(8, -1)[:, 0] == pytest.approx(expected[:, 0], abs=1e-5) and found.any()


@pytest.mark.parametrize("architecture", CHAT_CONFIGS)
def test_replies_over_several_turns_are_those_of_the_model_without_a_cache(architecture, tmp_path):
    network, _ = loaded(chat_model(tmp_path, architecture))
    contexts = {0: [5, 6, 7], 1: [5, 6, 7], 2: [9] * 12, 3: [8]}
    sampler = Sampler(network.eval(), Sampling(4, temperature=0), range(0, 256, 3), 0)
    for turn in range(3):
        for slot, reply in sampler.replies(contexts).items():
            with torch.no_grad():
                logits = network(torch.tensor([contexts[slot] + reply])).logits[0]
            assert logits[len(contexts[slot]) - 1 : -1].argmax(-1).tolist() == reply
            contexts[slot] += reply + [20 + slot] * (1 + slot * 2)
        del contexts[turn]


def test_turns_are_joined_as_the_chat_template_would_and_observations_are_only_text(model):
    tokenizer = loaded(model)[1]
    tokenizer.chat_template, said = CHATML, ["Do it.", "first", "go", "second"]
    chat = ChatFormat(tokenizer, "Do it.")
    tokens = chat.shown("first", []) + chat.tokens("go")
    messages = [
        {"role": r, "content": c}
        for r, c in zip(["system", "user", "assistant", "user"], said, strict=True)
    ]
    whole = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    for ending in ([], [tokenizer.eos_token_id]):
        assert tokenizer.decode(tokens + ending + chat.shown("second", tokens + ending)) == whole
    assert chat.shown("<end>", []).count(tokenizer.eos_token_id) == 2


def test_policy_facts_agree_with_the_model_s_own_probabilities(model):
    network, tokenizer = loaded(model)
    context, reply = (tokenizer.encode(text) for text in ("Q?", "ab</think><answer>7</answer>"))

    def chances(text):
        return network(torch.tensor([tokenizer.encode(text)])).logits[0].softmax(-1).detach()

    facts = policy_facts(network, tokenizer, context, reply, "42", shapegym.replies.POLICY_FACTS)
    own = chances("Q?ab</think><answer>7</answer>")[1:-1]
    entropies = torch.distributions.Categorical(own).entropy()
    expected = {"thinking_entropy": entropies[:10].mean(), "answer_entropy": entropies[10:].mean()}
    expected |= {"log_probability": own[range(len(reply)), reply].log().sum(), "tokens": len(reply)}
    for name, text in (("probability", "Q?ab</think><answer>4"), ("prior", "Q?<answer>4")):
        expected[f"reference_{name}"] = chances(text)[[-2, -1], tokenizer.encode("42")].mean()
    assert facts == pytest.approx(
        {name: float(value) for name, value in expected.items()}, rel=1e-3
    )


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(GRPOTrainer, GRPOConfig), (RLOOTrainer, RLOOConfig), ("ours", GRPOConfig)],
)
def test_a_spec_serves_a_dataset_of_one_turn(kind, settings, model, tmp_path):
    network, tokenizer = loaded(model)
    terms = {"size": SPEC["terms"]["size"], "hard": {"kind": "dense", "value": "info['level']"}}
    funcs = reward_funcs(
        {"terms": terms | {"sure": {"kind": "rlpr"}}}, model=network, tokenizer=tokenizer
    )
    data = Dataset.from_dict({"prompt": ["1+1=", "2+2="], "answer": ["2", "4"], "level": [1, 2]})
    kind = shapegym.trl.EstimatorTrainer if kind == "ours" else kind
    trainer = kind(
        network, funcs, config(tmp_path, settings, beta=0), data, processing_class=tokenizer
    )
    trainer.train()
    logs = trainer.state.log_history[1]
    assert (
        logs["rewards/hard/mean"] == 1.5
        and -0.5 <= logs["rewards/size/mean"] < 0 < logs["grad_norm"]
    )
    assert {"rewards/task/mean", "rewards/sure/mean"} <= logs.keys()


def test_the_task_reward_of_a_dataset():
    call = {"type": "function", "function": {"name": "say", "arguments": {"command": "4"}}}
    chats = [[{"role": "assistant", "reasoning_content": "\\boxed{5}", "tool_calls": [call]}]]
    chats += [[{"role": "assistant", "content": text}] for text in ("4.0", "44", "4")]
    task, size = reward_funcs({"terms": {"n": {"kind": "dense", "value": "len(obs)"}}}, "gold")
    batch = {"prompts": [[{"role": "user", "content": "2+2"}]] * 4, "completions": chats}
    assert task(**batch, gold=[4, 4, "4", None]) == [1, 1, 0, None]
    assert size(**batch, gold=[4, 4, "4", None]) == [3, 3, 3, None]
    assert task(**batch, gold=[5, 5, 44, 5]) == [0, 0, 1, 0]
    assert reward_funcs("sparse", lambda completions, **more: [0.5] * 4)[0](**batch) == [0.5] * 4
    with pytest.raises(InputError, match="no column 'gold'"):
        task(**batch, solution=[4] * 4)
    with pytest.raises(InputError, match="its model and tokenizer"):
        reward_funcs({"terms": {"calm": {"kind": "pear"}}})


def test_an_episode_that_outgrows_the_context_is_truncated_and_its_gates_settle(model, tmp_path):
    network, tokenizer = loaded(model)
    network.config.max_position_embeddings = 700
    spec = {"terms": {"end": {"kind": "dense", "value": "truncated"}}}
    given = grpo_arguments(SAT, spec, env_kwargs=TINY | {"max_steps": 50}, levels=16)
    trainer = GRPOTrainer(
        network, args=config(tmp_path, max_steps=1), processing_class=tokenizer, **given
    )
    trainer.train()
    assert trainer.state.log_history[0]["rewards/end/mean"] == 1
    assert trainer.state.log_history[0]["turns"] == 2


def asked(model, **more):
    own = {"model": model, "reply_tokens": 4, "groups": 1, "group_size": 4, "eval_episodes": 4}
    own |= {"eval_points": 2, "learning_rate": 0.01, "checkpoint_steps": 16, "warm_start": 2}
    return {"algo": "grpo", "steps": 32, "env_kwargs": TINY, "settings": own | more}


@pytest.mark.parametrize("rank", [4, 0])
def test_a_run_resumes_to_the_same_weights_and_its_policy_loads(rank, model, tmp_path):
    whole = train(SAT, SPEC, out=tmp_path / "whole", **asked(model, lora_rank=rank))

    def interrupt(steps):
        if steps > 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(SAT, SPEC, out=tmp_path / "parts", progress=interrupt, **asked(model, lora_rank=rank))
    parts = train(SAT, SPEC, out=tmp_path / "parts", **asked(model, lora_rank=rank))
    name = "adapter_model.safetensors" if rank else "model.safetensors"
    assert parts.curve == whole.curve and list(whole.curve) == [0, 16, 32]
    assert (parts.folder / name).read_bytes() == (whole.folder / name).read_bytes()
    ours = shapegym.agents.load_policy(whole.folder).model
    theirs = (
        PeftModel.from_pretrained(loaded(model)[0], whole.folder)
        if rank
        else loaded(whole.folder)[0]
    )
    ids = torch.tensor([[1, 2, 3]])
    assert torch.allclose(ours(ids).logits, theirs(ids).logits, atol=1e-5)
    assert not torch.allclose(ours(ids).logits, loaded(model)[0](ids).logits, atol=1e-3)
    assert evaluate(whole, whole.request.task, episodes=2).episode_length == 2


def test_compare_and_report_take_a_language_model(model, tmp_path):
    options = asked(model, checkpoint_steps=None, warm_start=0) | {"steps": 8}
    done = compare(
        SAT, ["sparse", "episodic"], out=tmp_path, seeds=1, workers=1, audits=False, **options
    )
    assert all(one.runs and one.gif.exists() for one in done.results)
    assert {row.method for row in report(tmp_path).ranking} == {"sparse", "episodic"}
    assert (
        json.loads((tmp_path / "sparse/seed0/run.json").read_text())["request"]["env_kwargs"][
            "view"
        ]
        == "text"
    )


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("CartPole-v1", {}, "needs text in and out"),
        (SAT, {"group_size": 1}, "group_size must be"),
        (SAT, {"trl_kwargs": {"bta": 1}}, "Did you mean 'beta'"),
        (SAT, {"trl_kwargs": {"trust_remote_code": True}}, "a run sets"),
        (SAT, {"model": "/no/such/model"}, "cannot load the model"),
    ],
)
def test_bad_settings_leave_no_folder(env, settings, message, model, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env, algo="grpo", out=tmp_path / "run", settings={"model": model} | settings)
    assert not (tmp_path / "run").exists()


def test_a_task_of_another_library_trains_with_a_term_that_reads_the_policy(model, tmp_path):
    spec = {"terms": {"sure": {"kind": "rlpr"}, "rare": {"kind": "unlikely"}}}
    options = asked(model, warm_start_from="solver") | {"steps": 8, "env_kwargs": {"max_terms": 2}}
    run = train("shapegym/ReasoningGym-v0", spec, out=tmp_path, **options)
    assert run.final.episode_length == 1 and 0 < run.final.terms["sure"] < 1
