// The job has room for these 76 MiB, but NODE_OPTIONS from an old profile keeps the heap far smaller.
const rows = [];
for (let row = 0; row < 10000; row++) rows.push(new Array(1000).fill(row + 0.5));
console.log(rows.length);
