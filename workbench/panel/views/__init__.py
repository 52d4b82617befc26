"""The tabs after Set up, a module each. A view's `cards` draws a moment, and its commands change the state."""
