"""The name under which ``Model`` imports ``Device``."""

from qdsl.hardware.device import Device

Target = Device
