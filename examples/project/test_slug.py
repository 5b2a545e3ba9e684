from slug import slug


def test_words_are_joined() -> None:
    assert slug("Hello, World!") == "hello-world"


def test_nothing_is_left_of_punctuation() -> None:
    assert slug("?!") == ""
