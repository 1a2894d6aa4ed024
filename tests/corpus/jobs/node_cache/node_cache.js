// A service memoizes its answers under a key that holds the request's id, so none is ever reused.
const cache = new Map();
let id = 0;

function answer(key) {
    if (!cache.has(key)) cache.set(key, new Array(4000).fill(id + 0.5));
    return cache.get(key);
}

setInterval(() => {
    for (let request = 0; request < 30; request++) answer(`/series?request=${id++}`);
}, 20);
