import pytest

from holdout.protocol.credentials import credential_path

CREDENTIALS = """api_key apiKey APIKey apikey OPENAI_API_KEY x-api-key password PGPASSWORD
    secret client_secret aws_secret_access_key private_key token hf_token use_auth_token accessToken
    Authorization credentials wandb_key HOLDOUT_TOKEN"""
HARMLESS = """max_tokens tokenizer pad_token eos_token token_pattern key sort_key keys tokens author
    special_tokens primary_key secretary password_column token_type_ids cache_key monkey"""


@pytest.mark.parametrize("key", CREDENTIALS.split())
def test_a_credential_is_found_by_its_path(key):
    assert credential_path({"steps": [{}, {key: "abc123"}]}) == f"steps[1].{key}"


@pytest.mark.parametrize("key", HARMLESS.split())
def test_words_of_machine_learning_raise_no_alarm(key):
    assert credential_path({"params": {key: "abc123"}}) is None


@pytest.mark.parametrize("value", [None, True, 3, "", "${HF_TOKEN}", "[CLS]", "<eos>"])
def test_a_value_that_holds_no_secret_raises_no_alarm(value):
    assert credential_path({"token": value}) is None


def test_a_class_description_is_no_credential_but_a_passphrase_is():
    assert credential_path({"reset_password": "The user is locked out"}) is None
    assert credential_path({"password": "four words in line"}) == "password"


def test_a_list_of_credentials_is_found():
    assert credential_path({"api_keys": ["abc123"]}) == "api_keys[0]"
