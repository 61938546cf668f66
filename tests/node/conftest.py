import pytest


@pytest.fixture
def wire(model, monkeypatch):
    """Makes a `Wire` on the painted model and a clock that only ticks move."""
    import painted
    from wire import Clock, Wire

    from depthsight.node import live, mapper, perception

    clock = Clock()
    monkeypatch.setattr(live, "load", painted.load)
    monkeypatch.setattr(perception, "_PATIENCE", 0)
    for module in (live, mapper, perception):
        monkeypatch.setattr(module, "time", clock)
    return lambda *name, **parameters: Wire(clock, *name, **parameters)


@pytest.fixture
def wheeled(wire):
    """Makes a robot on wheels whose node has seen the floor."""

    def make(*name, **parameters):
        robot = wire(*name, **parameters)
        robot.mount()
        robot.odometry()
        robot.connect()
        robot.odometry()
        robot.step()
        return robot

    return make
