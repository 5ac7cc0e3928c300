from support.python_worker import worker

__all__ = ["worker"]
