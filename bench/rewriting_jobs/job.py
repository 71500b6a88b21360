"""Recursion, objects, dictionaries, sorting and regular expressions, all in the interpreter."""

import re


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Point:
    def __init__(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    def norm(self) -> int:
        return self.x * self.x + self.y * self.y


def main() -> None:
    total = fibonacci(30)
    words = [f"w{i * 7919 % 10007}" for i in range(5000)]
    for _ in range(100):
        counts: dict[str, int] = {}
        for word in words:
            counts[word] = counts.get(word, 0) + len(word)
        total += len(repr(counts)) + len(re.findall(r"w\d*7\b", " ".join(sorted(words))))
        total += sum(Point(i, i % 7).norm() for i in range(5000))
    print(total)


if __name__ == "__main__":
    main()
