"""Recording a running agent, and importing recordings made elsewhere."""
