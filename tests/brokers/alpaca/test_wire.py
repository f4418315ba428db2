"""The fake's replies and the client's requests, against Alpaca's OpenAPI files."""

import json
import re
from datetime import timedelta

import jsonschema
import pytest

from bot.core.broker import CorporateAction
from tests.brokers.alpaca.conftest import TODAY
from tests.support.fake_alpaca.stories import ticket


def resolved(spec, node):
    while "$ref" in node:
        _, *path = node["$ref"].split("/")
        node = spec
        for step in path:
            node = node[step]
    return node


def validate(spec, schema, value):
    checker = jsonschema.FormatChecker()
    whole = {**schema, "components": spec["components"]}
    jsonschema.Draft202012Validator(whole, format_checker=checker).validate(value)


def check_exchange(spec, request, reply):
    path = request.path
    if path not in spec["paths"]:
        path = next(p for p in spec["paths"] if re.fullmatch(re.sub("{.*}", "[^/]+", p), path))
    operation = spec["paths"][path][request.method.lower()]
    listed = [resolved(spec, parameter) for parameter in operation.get("parameters", [])]
    parameters = {p["name"]: p for p in listed if p["in"] == "query"}
    assert {name for name, p in parameters.items() if p.get("required")} <= request.query.keys()
    for name, text in request.query.items():
        schema = resolved(spec, parameters[name]["schema"])
        read = {"integer": int, "array": lambda text: text.split(",")}.get(schema.get("type"), str)
        validate(spec, schema, read(text))
    if request.body:
        schema = resolved(spec, operation["requestBody"]["content"]["application/json"]["schema"])
        assert request.body.keys() <= schema["properties"].keys()
        # The SDK sends these two as numbers, which Alpaca takes, although its schema says text.
        as_text = {name: str(request.body[name]) for name in ("qty", "limit_price")}
        validate(spec, schema, request.body | as_text)
    if content := resolved(spec, operation["responses"][str(reply.status)]).get("content"):
        validate(spec, content["application/json"]["schema"], json.loads(reply.text))
    return request.method, path


def test_every_route_keeps_to_the_specification(shared, fake, alpaca, today, tmp_path):
    trading, data = (
        json.loads((shared / "alpaca" / name).read_text(encoding="utf-8"))
        for name in ("trading-api.json", "market-data-api.json")
    )
    exchanges = []
    fake.observers.append(lambda *exchange: exchanges.append(exchange))
    simulated, (_, market, broker) = fake.broker.market.prices, alpaca
    day = simulated.days[TODAY - 1]
    simulated.actions["ZZAD"] = [
        CorporateAction("ZZAD", "dividend", day, cash=0.5),
        CorporateAction("ZZAD", "split", day, 2.0),
        CorporateAction("ZZAD", "split", today, 0.1),
        CorporateAction("ZZAD", "spin_off", day, cash=1.0, new_symbol="ZZAE"),
        CorporateAction("ZZAD", "rename", day, new_symbol="NEW"),
        CorporateAction("ZZAD", "merger", day, cash=9.0),
        CorporateAction("ZZAD", "merger", today, cash=0.0),
    ]
    fake.trading.book_dividend("ZZAA", 1_500_000)
    broker.submit(ticket(fake, "short", shares=-5))
    broker.cancel(broker.submit(ticket(fake, "resting", "ZZAB", fills=False)))
    for _ in range(500):
        fake.user_order("ZZAC", 1)
    broker.orders(fake.clock.now())
    broker.account(), broker.asset("ZZAA"), broker.positions(), broker.carry(today)
    broker.look_up("short"), market.candidates(today), market.quotes(["ZZAA"])
    market.history(["ZZAA"], today, 5), market.actions(["ZZAD"], today - timedelta(days=9), today)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fake, "clock", None)  # the client then makes its own, and asks the time
        clock = fake.connect(tmp_path).clock
    clock.now()

    seen = {check_exchange(data if r.is_for_data else trading, r, reply) for r, reply in exchanges}
    assert len(seen) == len(fake._routes)
    request, reply = next(e for e in exchanges if e[0].path == "/v2/positions")
    with pytest.raises(jsonschema.ValidationError):
        check_exchange(trading, request, reply._replace(text=reply.text.replace("qty", "q")))
