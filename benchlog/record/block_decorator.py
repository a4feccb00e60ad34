"""Wraps a function of any kind so that its whole execution, not just the call, is a block."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import AbstractContextManager, aclosing
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")


def decorate(block: Callable[[], AbstractContextManager[object]], function: Callable[P, R]) -> Callable[P, R]:
    run: Callable[..., Any] = function

    def plain(*args: Any, **kwargs: Any) -> Any:
        with block():
            return run(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with block():
            return await run(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with block():
            return (yield from run(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with block():
            async with aclosing(run(*args, **kwargs)) as items:
                async for item in items:
                    yield item

    wrapper: Callable[..., Any] = plain
    if inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    return cast(Callable[P, R], functools.wraps(function)(wrapper))
