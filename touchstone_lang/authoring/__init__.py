"""The loop of writing a spec: watching it, forecasting its run, testing it, and getting started."""
