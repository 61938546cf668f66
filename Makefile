# Each target makes its own virtual environment, and needs only Python 3.10 or later.

PYTHON ?= python3
# The release that the tests are run against. The package itself accepts a range.
TORCH ?= torch==2.13.0
# pyrealsense2 has no wheel for macOS.
EXTRAS ?= train,export,mat,sensors,names,view,cluster,test,lint$(if $(filter Darwin,$(shell uname)),,$(COMMA)realsense)

COMMA := ,
BASE := .venv-demo
FULL := .venv-test
ROS := .venv-ros

.PHONY: demo test test-ros lint environment clean

# Segment a real frame with the base install, which has no PyTorch.
demo: $(BASE)/installed
	$(BASE)/bin/depthsight demo

test: $(FULL)/installed
	$(FULL)/bin/python -m pytest $(ARGS)

# The node against real rclpy and DDS, on Linux. The backbone is fetched first, while there is a network.
test-ros: $(ROS)/installed
	$(ROS)/bin/python -c "import depthsight; depthsight.load()"
	bash .ci/isolated env DEPTHSIGHT_DDS=1 $(ROS)/bin/python -m pytest tests/node/dds $(ARGS)

lint: $(FULL)/installed
	$(FULL)/bin/ruff check .
	$(FULL)/bin/ruff format --check .
	$(FULL)/bin/lint-imports --no-cache
	$(FULL)/bin/mypy

environment: $(FULL)/installed

clean:
	rm -rf $(BASE) $(FULL) $(ROS) build dist

$(BASE)/installed: pyproject.toml
	$(PYTHON) -m venv $(BASE)
	$(BASE)/bin/python -m pip install -qq --editable .
	touch $@

$(FULL)/installed: pyproject.toml
	$(PYTHON) -m venv $(FULL)
	$(FULL)/bin/python -m pip install -qq --no-compile "$(TORCH)" --editable ".[$(EXTRAS)]"
	touch $@

$(ROS)/installed: pyproject.toml .ci/ros-environment
	PYTHON=$(PYTHON) bash .ci/ros-environment $(ROS)
	touch $@
