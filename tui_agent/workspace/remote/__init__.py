"""`--on`: the same workspace, run on another machine.

`launcher` starts a stock Python there and sends it this package. `server` runs there, `machine` here, and a `peer` on
each side passes calls as the plain data of `codec`. Nothing that comes from there is trusted.
"""
