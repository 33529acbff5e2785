"""Runs adelie in its own environment, since it pins an old NumPy. Jobs and answers are pickled on pipes."""

import pickle
import sys
import time

import adelie

while sys.stdin.buffer.peek(1):
    X, y, grid, tol = pickle.load(sys.stdin.buffer)
    started = time.perf_counter()
    state = adelie.grpnet(
        X, adelie.glm.binomial(y), lmda_path=grid, early_exit=False, tol=tol, irls_tol=tol, progress_bar=False
    )
    seconds = time.perf_counter() - started
    pickle.dump((seconds, state.betas.toarray(), state.intercepts), sys.stdout.buffer, protocol=4)
    sys.stdout.buffer.flush()
