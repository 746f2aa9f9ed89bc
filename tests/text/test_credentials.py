import pytest

from oddrow.text.credentials import scrubbed, without_secrets


@pytest.mark.parametrize("secret", ["plain", "p@ss", "a/b", "a:b#c", "a?b@c", "two words", "1234", "12/34"])
@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:{}@host:5432/books?application_name=a@b",
        "--history=postgresql://me@corp:{}@host/books",
        "postgresql:/me:{}@host",
        "postgresql://host/books?password={}&sslmode=require",
        "host=db password={}",
        "https://host/a.csv?sv=1&sig={}",
    ],
)
def test_a_secret_is_hidden_however_it_is_typed(form, secret):
    location = form.format(secret)
    assert without_secrets(location) == form.replace("sv=1&sig=", "").format("***")
    assert secret not in scrubbed(f"cannot open {location}; try again", location)


@pytest.mark.parametrize("text", ["postgresql://host:5432/books?user=me@corp", "s3://b/a?.csv", "C:/a@b.csv", "a=b"])
def test_what_holds_no_secret_is_left_alone(text):
    assert without_secrets(text) == text
