"""What each turn did to the files, and the way back.

`scan` lists the files and has `store` keep their contents. `watch` compares one scan with the next, and works out who
changed what; `tracker` says when. Later, `plan` turns a turn's changes into steps, and `restore` takes them.
"""
