# Recursion, hashes, sorting and regular expressions.
my (%h, $s); my @words = map { join '', map { chr(97 + ($_ * 7 + $s++ * 13) % 26) } 1 .. 3 + $_ % 7 } 1 .. 2000;
sub fib { my $n = shift; $n < 2 ? $n : fib($n - 1) + fib($n - 2) }
my $total = fib(27);
for my $round (1 .. 150) {
    $h{$_ . $round % 50}++ for @words;
    my $text = join ' ', sort { $a cmp $b } @words;
    $total += () = $text =~ /\b[a-m]\w*[n-z]\b/g;
    $text =~ s/([aeiou])/\U$1/g;
    $total += length $text;
    $total += $_ * $_ % 7 for 1 .. 10000;
}
print "$total ", scalar(keys %h), "\n";
