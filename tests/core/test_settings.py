"""A slip in the settings stops the start, and nothing else does."""

from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import ValidationError

from threadkeep import Bot, ScriptedModel, Settings, ThreadkeepError
from threadkeep.chatbot import runtime_of


def settings_of(folder="study-buddy", **options):
    return runtime_of(Bot(folder, model=ScriptedModel(), **options)).settings


def refusal(folder="study-buddy"):
    with pytest.raises(ThreadkeepError) as caught:
        Bot(folder)
    assert "\n" not in str(caught.value)
    assert "hunter2" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("ttl", ["12M", "12m", "12 M"])
def test_a_unit_that_may_be_minutes_or_months_is_refused(monkeypatch, ttl):
    monkeypatch.setenv("THREADKEEP_TTL", ttl)
    assert "THREADKEEP_TTL: m could mean minutes or months" in refusal()


@pytest.mark.parametrize("ttl", [30, "30", timedelta(days=-1), timedelta(0), "12mo", "P1M"])
def test_a_program_cannot_give_a_doubtful_ttl_either(ttl):
    with pytest.raises(ValidationError, match="such as 90d"):
        Settings(ttl=ttl)


@pytest.mark.parametrize(("ttl", "seconds"), [("30min", 1800), ("2 Days", 172800), ("12H", 43200), ("90s", 90)])
def test_a_plain_unit_is_read(ttl, seconds):
    assert Settings(ttl=ttl).ttl.total_seconds() == seconds


@pytest.mark.parametrize("place", ["environment", "file"])
@pytest.mark.parametrize(
    ("name", "likely"),
    [
        ("THREADKEEP_GUEST", "THREADKEEP_GUESTS"),
        ("THREADKEEP_SPENDCAP", "THREADKEEP_SPEND_CAP"),
        ("threadkeep_allow_guests", "THREADKEEP_GUESTS"),
        ("THREADKEEP_TLL", "THREADKEEP_TTL"),
        ("THREADKEEP_MODEL_NAME", "THREADKEEP_MODEL"),
        ("THREADKEP_GUESTS", "THREADKEEP_GUESTS"),
        ("THREAD_KEEP_TTL", "THREADKEEP_TTL"),
        ("THREADKEEP-STORE", "THREADKEEP_STORE"),
        ("\u200bTHREADKEEP_GUESTS", "THREADKEEP_GUESTS"),
        ("ANTROPIC_API_KEY", "ANTHROPIC_API_KEY"),
    ],
)
def test_a_name_that_is_nearly_ours_is_refused_with_its_spelling(monkeypatch, place, name, likely):
    if place == "file":
        Path(".env").write_text(f"{name}=hunter2", "utf-8")
    else:
        monkeypatch.setenv(name, "hunter2")
    assert f"did you mean {likely}" in refusal()


def test_every_setting_is_missed_when_it_lacks_a_letter(monkeypatch):
    for name in Settings.model_fields:
        with monkeypatch.context() as patch:
            patch.setenv(f"THREADKEEP_{name[:-1].upper()}", "1")
            with pytest.raises(ThreadkeepError, match="did you mean"):
                Settings()


def test_a_program_is_told_of_a_misspelt_name():
    with pytest.raises(ThreadkeepError, match="did you mean 'guests'"):
        Settings(guest=False)


def test_what_platforms_and_other_programs_set_is_left_alone(monkeypatch, caplog):
    of_a_service = {
        "PORT": "tcp://10.0.0.7:8000",
        "PORT_8000_TCP": "tcp://10.0.0.7:8000",
        "PORT_8000_TCP_ADDR": "10.0.0.7",
        "SERVICE_HOST": "10.0.0.7",
        "SERVICE_PORT": "8000",
        "SERVICE_PORT_HTTP": "8000",
        "NAME": "/web/threadkeep",
        "ENV_THREADKEEP_TTL": "7d",
    }
    for service in ("THREADKEEP", "THREADKEEP_MODEL", "THREADKEEP_STORE", "THREADKEEP_CHATWOOT"):
        for ending, value in of_a_service.items():
            monkeypatch.setenv(f"{service}_{ending}", value)
    for name in ("THREADKEEP_TEST_DIR", "AZURE_OPENAI_API_KEY", "OPENAI_API_KEY_2", "OPENAI_API_BASE_URL", "MODEL"):
        monkeypatch.setenv(name, "x")
    monkeypatch.delenv("THREADKEEP_CACHE_DIR")
    assert Settings().model_fields_set == set()
    assert not caplog.text


def test_a_name_that_is_like_none_of_ours_is_named_in_the_log(monkeypatch, caplog):
    monkeypatch.setenv("THREADKEEP_VERSION", "2")
    Settings()
    assert "'THREADKEEP_VERSION' is not a setting" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('A=1\n\n\nTHREADKEEP_API_KEY="hunter2\nTHREADKEEP_GUESTS=false', ".env, line 4: should be NAME=value"),
        ('KEY="hunter2\nTHREADKEEP_GUESTS=false\nOTHER=5"', "line 1: this value runs on into THREADKEEP_GUESTS"),
        ("THREADKEEP_API_KEY=hunter2THREADKEEP_GUESTS=false", "runs on into THREADKEEP_GUESTS"),
        ("THREADKEEP_GUESTS: false", "line 1: should be NAME=value"),
        ("THREADKEEP_GUESTS:false", "line 1: should be NAME=value"),
        ("set THREADKEEP_GUESTS=false", "line 1: should be NAME=value"),
        ("THREADKEEP_STORE=${DATABASE_ADDRESS}", "uses ${DATABASE_ADDRESS}, which is not set"),
        ("THREADKEEP_STORE=sqlite:///", "should name a file"),
        ("THREADKEEP_OPERATOR_EMAILS=desk@shop.test", "needs THREADKEEP_SMTP_URL"),
        ("OPENAI_BASE_URL=hunter2", "OPENAI_BASE_URL: should start with"),
        ("OPENAI_API_KEY=hunter2\nTHREADKEEP_MODEL_URL=http://127.0.0.1:1/v1", "conversations would go to openai:"),
        (
            "THREADKEEP_MODEL=compatible:a\nTHREADKEEP_MODEL_URL=http://127.0.0.1:1\nTHREADKEEP_SPEND_CAP=5",
            "set THREADKEEP_MODEL_PRICE",
        ),
    ],
)
def test_a_file_that_would_not_do_what_it_says_is_refused(text, cause):
    Path(".env").write_text(text)
    assert cause in refusal()


def test_a_file_that_cannot_be_read_is_refused():
    Path(".env").symlink_to("moved")
    assert ".env: No such file" in refusal()
    Path("moved").write_text("THREADKEEP_GUESTS=false", "utf-16")
    assert ".env: not UTF-8" in refusal()


def test_all_that_a_file_may_rightly_hold_is_read():
    Path(".env").write_text(
        '# Ours\nDAYS=7\nexport THREADKEEP_TTL=${DAYS}d # A week\nPEM="one\ntwo"\nPASSED_ON\n'
        "THREADKEEP_MODEL=${UNSET:-}\n#THREADKEEP_GUEST=true\n threadkeep_guests = 'False'\n"
    )
    assert (settings_of().ttl.days, settings_of().guests) == (7, False)


def test_a_bots_own_file_is_read_too_and_may_not_contradict_the_other(write_bot, monkeypatch):
    folder = write_bot()
    (folder / ".env").write_text("THREADKEEP_GUESTS=false\nTHREADKEEP_TTL=7d\nTHREADKEEP_LEASE=3")
    Path(".env").write_text("THREADKEEP_TTL=7d\nTHREADKEEP_QUEUE_LIMIT=4\nOPENAI_API_KEY=key")
    monkeypatch.setenv("THREADKEEP_LEASE", "9")
    for found in (settings_of(folder), settings_of(folder, settings=Settings(store="sqlite://"))):
        assert (found.guests, found.ttl.days, found.queue_limit, found.lease) == (False, 7, 4, 9)
    assert settings_of(folder, settings=Settings(guests=True)).guests
    Path(".env").write_text("THREADKEEP_TTL=1d")
    assert f"THREADKEEP_TTL has one value in .env and another in {folder / '.env'}" in refusal(folder)


async def test_an_empty_key_lets_nobody_in(open_api):
    api = await open_api(api_key="")
    assert (await api.post("/v1/owner-tokens", headers={"Authorization": ""})).status_code == 401
