"""Running an agent over the tasks. Agents import `hooks` in production too, so this file imports nothing."""
