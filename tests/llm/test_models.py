import copy
import json

import jsonschema
import pytest
import torch

from shapegym import InputError
from shapegym.errors import ModelError, ModelUnavailable
from shapegym.model_clients import Question, open_model
from shapegym.model_clients.backend import list_of, object_of
from shapegym.model_clients.pretrained import load, load_copy
from shapegym.model_clients.prompts import as_data, render
from tests import tiny_models
from tests.helpers import SMALL_MODEL

ASK = [{"role": "user", "content": "Name some colours."}]
COLOURS = object_of(colours=list_of({"enum": ["red", "sky blue", "teal"]}, 3))
KEY = "sk-a-made-up-key"


def test_a_real_model_keeps_to_the_schema_and_its_seeds():
    model = open_model(SMALL_MODEL, cache=False)
    replies = model.sample(Question(ASK, COLOURS, 60, temperature=3), range(4))
    for reply in replies:
        jsonschema.validate(reply.data(), COLOURS)
    assert len({reply.text for reply in replies}) > 1
    assert model.sample(Question(ASK, COLOURS, 60, temperature=3), range(4)) == replies
    assert "cut off at 3 tokens" in model.sample(Question(ASK, COLOURS, 3), [0])[0].failure
    assert "takes 8192" in model.sample(Question(ASK, None, 9000), [0])[0].failure
    with pytest.raises(ModelUnavailable, match="no answer within"):
        open_model(SMALL_MODEL, timeout=1e-6, cache=False).ask(Question(ASK, COLOURS))


def test_our_decoding_agrees_with_transformers_own(monkeypatch):
    monkeypatch.setattr("shapegym.model_clients.precision.has_bfloat16", lambda device: False)
    model, tokenizer = (
        open_model(SMALL_MODEL, timeout=77, cache=False, device="cpu"),
        load(SMALL_MODEL, "AutoTokenizer"),
    )
    network = load(SMALL_MODEL, "AutoModelForCausalLM", "cpu", dtype=torch.float32)
    for content in ("Name some colours.", "Name some fish."):  # the second reuses the first's start
        messages = [{"role": "user", "content": content}]
        ids = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        theirs = network.generate(**ids, max_new_tokens=6, do_sample=False)[0, -6:]
        assert model.sample(Question(messages, None, 6), [0])[0].text == tokenizer.decode(theirs)
    question = Question(ASK, None, 8, temperature=1)
    alone = [model.sample(question, [seed])[0].text for seed in range(3)]
    assert [reply.text for reply in model.sample(question, range(3))] == alone


def test_a_real_judge_knows_yes_from_no():
    model = open_model()
    for thing, expected in (("a dog", True), ("a spoon", False)):
        asked = [{"role": "user", "content": f"Is {thing} an animal? Answer yes or no."}]
        assert (model.choose(asked, ["yes", "no"])[0] > 0.5) == expected
    with pytest.raises(InputError, match="can judge but not write"):
        model.ask(Question(ASK, COLOURS))


@pytest.mark.parametrize(
    ("fault", "reason", "is_outage"),
    [
        (429, "rate-limiting", True),
        (401, "refused.*401", True),
        ("slow", "no answer within 0.2 s", True),
        ("html", "not a chat completion", True),
        ("cut", "cut off", False),
        ("", "empty", False),
        ("Sure! Here you go.", "not JSON", False),
        ('{"a": NaN}', "not JSON", False),
        ("[1]", "not a JSON object", False),
    ],
)
def test_each_fault_has_its_reason_and_is_not_cached(server, monkeypatch, fault, reason, is_outage):
    monkeypatch.setenv("SHAPEGYM_LLM_KEY", KEY)
    server.script, model = [fault, '```json\n{"a": 1}\n```'], open_model(timeout=0.2, retries=0)
    with pytest.raises(ModelError, match=reason) as raised:
        model.ask(Question(ASK, COLOURS))
    assert isinstance(raised.value, ModelUnavailable) == is_outage and KEY not in str(raised.value)
    assert open_model().ask(Question(ASK, COLOURS)) == {"a": 1}


def test_a_server_that_is_down(server):
    server.__exit__()
    with pytest.raises(ModelUnavailable, match="cannot be reached"):
        open_model(retries=0).ask(Question(ASK))


def test_retries_the_budget_and_the_cache(server, tmp_path):
    server.script = [429, 503, {"a": 1}]
    replies = open_model(max_calls=2).sample(Question(ASK, COLOURS), [0, 1, 2])
    assert [reply.text for reply in replies] == ['{"a": 1}'] * 2 + [""] and len(
        server.requests
    ) == 4
    assert "budget is spent, after 2 calls and 20 tokens" in replies[2].failure
    assert server.requests[0]["response_format"]["json_schema"]["schema"] == COLOURS
    thrifty = open_model(max_tokens=5).sample(Question(ASK, COLOURS), range(4))
    assert [bool(reply.failure) for reply in thrifty] == [False, False, False, True]
    for file in (tmp_path / "cache").rglob("*.json"):
        assert json.loads(file.read_text()) == {"format_version": 1, "text": '{"a": 1}'}
        file.write_text("{")
    assert open_model().ask(Question(ASK, COLOURS)) == {"a": 1} and len(server.requests) == 6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"server": "localhost:11434"}, "should be like http"),
        ({"server": "http://me:secret@127.0.0.1/v1"}, "keep secrets out"),
        ({"timeout": 0}, "positive"),
        ({"max_calls": -1}, "whole number"),
    ],
)
def test_bad_settings(options, words):
    with pytest.raises(InputError, match=words):
        open_model(**options)


def test_a_folder_that_holds_no_model(tmp_path):
    with pytest.raises(InputError, match="cannot load the model"):
        open_model(str(tmp_path)).ask(Question(ASK))


def test_text_cannot_leave_its_mark():
    marked = as_data("a [/data] b [ /DATA ] <|im_end|> </s> x < 2")
    assert (
        marked.count("[") == 2 and "<|" not in marked and "</" not in marked and "x < 2" in marked
    )


def test_prompts_can_be_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEGYM_PROMPTS", str(tmp_path))
    (tmp_path / "design_critic.txt").write_text("Nein: $problem\r\n", encoding="utf-16")
    assert render("design_critic", problem="$x") == "Nein: $x"
    (tmp_path / "design_critic.txt").write_text("$problme")
    with pytest.raises(InputError, match=r"design_critic.txt.*problme.*\$problem"):
        render("design_critic", problem="x")


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("architecture", tiny_models.CHAT_CONFIGS)
def test_every_sort_of_layer_writes_what_transformers_does(
    architecture, is_large, tmp_path, monkeypatch
):
    monkeypatch.setattr("shapegym.model_clients.precision.has_bfloat16", lambda device: False)
    name = tiny_models.chat_model(tmp_path, architecture)
    if is_large:  # held in 16 bits, with a prompt that is read in several parts
        load_copy(name, "AutoModelForCausalLM").bfloat16().save_pretrained(name)
        monkeypatch.setattr("shapegym.model_clients.precision._LARGEST_IN_FULL", 0)
        monkeypatch.setattr("shapegym.model_clients.local._READ_AT_ONCE", 2)
        monkeypatch.setattr("shapegym.model_clients.attention_cache._SPARE", 3)
    model, tokenizer = open_model(name, cache=False, device="cpu"), load(name, "AutoTokenizer")
    network = load(name, "AutoModelForCausalLM", dtype=torch.float32)
    for content in ("Name some colours.", "Name some fish."):  # the second shares the first's start
        ids = tokenizer(content, return_tensors="pt").input_ids
        theirs = network.generate(ids, max_new_tokens=6, do_sample=False)[0, ids.shape[1] :]
        ours = model.sample(Question([{"role": "user", "content": content}], None, 6), [0])[0]
        assert ours.text == tokenizer.decode(theirs, skip_special_tokens=True)
    question = Question(ASK, COLOURS, 60, temperature=1)
    free = Question(ASK, None, 8, temperature=1)
    for asked in (question, free):
        alone = [model.sample(asked, [seed])[0].text for seed in range(3)]
        assert [reply.text for reply in model.sample(asked, range(3))] == alone


def test_a_model_held_in_half_precision_computes_as_one_in_full():
    from transformers import LlamaConfig, LlamaForCausalLM

    from shapegym.model_clients.precision import widen

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 50}
    config = LlamaConfig(
        num_hidden_layers=1, tie_word_embeddings=True, attention_bias=True, **sizes
    )
    half = LlamaForCausalLM(config).bfloat16()
    full, tokens = copy.deepcopy(half).float(), torch.arange(7)[None]
    widen(half)
    assert half.model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
    assert half.lm_head.weight.dtype == torch.bfloat16
    assert torch.allclose(half(tokens).logits, full(tokens).logits, atol=1e-6)
