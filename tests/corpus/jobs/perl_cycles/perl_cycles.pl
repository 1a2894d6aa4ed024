# Each node of a document points back at its parent, so no reference count ever falls to zero.
use strict;
use warnings;
use Time::HiRes 'sleep';

sub parse_document {
    my ($number) = @_;
    my $root = { number => $number, children => [] };
    for (1 .. 40) {
        my $node = { parent => $root, text => 'a paragraph ' };
        $node->{text} x= 2000;    # the line to name
        push @{ $root->{children} }, $node;
    }
    return $root;
}

for (my $number = 0; ; $number++) {
    my $document = parse_document($number);
    print scalar @{ $document->{children} }, "\n" if $number % 100 == 0;
    sleep 0.04;
}
