"""Errors whose message is written for the user: it gives the value and the way out."""


class LikelensError(Exception):
    """The base of every error that likelens raises on purpose."""


class BadInput(LikelensError):
    """The input cannot be used."""


class UnreadableImage(BadInput):
    """The bytes are not a whole picture in a format that likelens reads."""


class NotAPicture(UnreadableImage):
    """The bytes do not start like any format that likelens reads."""


class MissingDecoder(UnreadableImage):
    """The picture's format needs an extra that is not installed."""


class TooLarge(BadInput):
    """The input exceeds a stated limit."""


class Unavailable(LikelensError):
    """Something that the job needs (a model, an extra, the database) cannot be had now."""
