"""What people do to conversations outside a turn: take over, correct, inspect, find, erase."""
