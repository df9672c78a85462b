import shlex

import click
import pytest

from paxcast.cli.flags import flags, given
from paxcast.data.read_keywords import READ_FLAGS, read_options
from paxcast.read import read_data
from paxcast.read.questions import Question


@pytest.fixture(scope="session")
def follow():
    """Read a source that must be refused, then again with the flags of the message, as a shell would pass them."""
    command = click.command()(flags(READ_FLAGS)(lambda **options: given(options)))

    def read(source):
        with pytest.raises(Question) as refusal:
            read_data(source)
        message = str(refusal.value)
        assert "remove" not in message.lower() and "delete" not in message.lower()
        words = shlex.split(message.rpartition("add: ")[2])
        return read_data(source, read_options(command.main(words, standalone_mode=False))), message

    return read
