"""Writes events.csv."""
with open("events.csv", "w") as events:
    for number in range(100000):
        print(number, f"sensor{number % 97}", "0123456789abcdef" * 30, sep=",", file=events)
