from rbflow.views.terminal import aligned


def test_cells_are_text_and_line_up_whatever_their_letters():
    rows = [["[red]a[/]", ":smile:", 1], ["猫猫", "[/bold]", 2]]
    assert aligned(rows, "") == ["[red]a[/]  :smile:  1", "猫猫       [/bold]  2"]
