"""The text behind F1."""

from collections.abc import Mapping

KEYS = """
## Anywhere
| Key | Action |
|---|---|
| Esc | Interrupt the turn, or first close a search or a list |
| Tab | Next pane |
| Shift+Tab | Next mode of `ask`, `auto` and `plan` |
| F2, F3 | Carry out the plan in `auto`; in `ask` |
| F4 | Open a server in the sandbox in your browser |
| Ctrl+O | Output pane, and back |
| Ctrl+G | Context pane, and back |
| Ctrl+T | Type to the running command, and back |
| Ctrl+S | Fix the panes' sizes as they are, or let them follow the work again |
| PgUp, PgDn | Scroll |
| Ctrl+P | Palette: commands and themes |
| F1 | This help |
| Ctrl+Z | Suspend; `fg` returns |
| Ctrl+Q | Quit. It asks first if a job is running |

## Prompt
| Key | Action |
|---|---|
| Enter | Send. While the agent works, queue for its next round. When empty, pick up a turn that stopped |
| Ctrl+J, Shift+Enter, Alt+Enter | New line |
| Up, Down | History. When empty, Up first takes back a queued message |
| Ctrl+R | Search the history |
| End | When empty, follow the conversation again |
| Ctrl+X | Edit in `$EDITOR` |
| Ctrl+_, Ctrl+Y | Undo and redo typing |
| Ctrl+V | Attach the clipboard's image |
| Tab | On a folded paste, unfold it |
| `/`, `@` | Complete a command or a file; Tab takes the choice |
| `!command` | Run it in your own shell, and type to it. The model sees the output |
| Ctrl+C | Clear or interrupt. Twice quits, as do Ctrl+D and `exit` |

## Approval
| Key | Action |
|---|---|
| `y`, Enter | Run |
| `n` | Decline |
| `t` | Decline and tell why |
| `e` | Edit the command first |
| `a` | Always allow commands that start this way, edits in a folder, or this grant |
| `s` | Run it in the sandbox, and go on in `auto` |
| Space, Left, Right | In a list of files, leave one out; go to another |
| Up, Down, Home, End | Scroll what is being approved |
| PgUp, PgDn | Scroll the conversation, or after Ctrl+O the output |

A letter answers only when it is pressed alone. Words and pastes go to the prompt, and the question waits.

## Any pane
| Key | Action |
|---|---|
| Up, Down, `j`, `k` | Scroll |
| Home, End, `g`, `G` | Top; end, and follow it |
| `/`, `n`, `N` | Search, next, previous. Case matters only with a capital |
| `[`, `]` | Previous and next message or command |
| `m` | Maximise, and back |
| Drag | Select and copy |

## Conversation pane
| Key | Action |
|---|---|
| Enter | Open a command's output or a sub-agent's transcript, or fold and unfold |
| Space | Fold and unfold. On a card, show what the model was told |
| `z` | Fold or unfold all reasoning |
| `y`, `c` | Copy the message or command; copy its next code block |

## Output pane
| Key | Action |
|---|---|
| `:` | Go to a line |
| `x`, `b` | Stop the command or job; leave it running as a job |
| `y`, `c` | Copy the output; copy the command |

A bar beside the line numbers marks what the model was sent.

## Context pane
| Key | Action |
|---|---|
| Enter | Open the item as it is sent |
| `d`, `r`, `p` | Drop; restore; pin, so that compaction leaves it |
| `s` | Sort by size, or in order |

## Review (`/diff`)
| Key | Action |
|---|---|
| Up, Down, `j`, `k` | Previous and next line |
| `[`, `]` | Previous and next hunk |
| Left, Right, Tab | Previous and next file |
| `r`, `R` | Revert the hunk; the file. The model is told |
| `u` | Bring back what was last reverted |
| `c`, Enter | Comment on the line |
| Esc, `q` | Close, and put the comments in the prompt |
"""


def help_text(commands: Mapping[str, str]) -> str:
    rows = "".join(f"| `{name}` | {note} |\n" for name, note in commands.items())
    return f"{KEYS}\n## Commands\n| Command | Action |\n|---|---|\n{rows}"
