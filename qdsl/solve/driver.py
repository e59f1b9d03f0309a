def solve(compiled, *args):
    raise NotImplementedError
