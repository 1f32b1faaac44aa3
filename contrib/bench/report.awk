# Turns lines of "CONTENDER MEASURE VALUE UNIT" into Markdown tables of medians and targets.

{
    # An insertion sort, since POSIX awk has none.
    for (i = ++count[$1, $2]; i > 1 && sample[$1, $2, i - 1] > $3 + 0; i--)
        sample[$1, $2, i] = sample[$1, $2, i - 1]
    sample[$1, $2, i] = $3 + 0
    unit[$2] = $4 == "us" ? "µs" : $4
}

# Returns "" if there are no samples.
function median(who, measure,    n) {
    n = count[who, measure]
    if (!n)
        return ""
    return (sample[who, measure, int((n + 1) / 2)] + sample[who, measure, int(n / 2) + 1]) / 2
}

function show(value, suffix) {
    return value == "" ? "–" : sprintf(value >= 100 ? "%.0f%s" : "%.3g%s", value, suffix)
}

function cell(who, measure) {
    return show(median(who, measure), " " unit[measure])
}

function contender(title, who) {
    printf "| %s | %s | %s | %s | %s |\n", title, cell(who, "round-trip"), cell(who, "rate"),
        cell(who, "bandwidth"), cell(who, "busy-round-trip")
}

function target(title, value, sense, bound, suffix,    met) {
    met = (sense == "at most" ? value <= bound : value >= bound) ? "yes" : "no"
    printf "| %s | %s | %s %s%s | %s |\n", title, show(value, suffix), sense, bound, suffix,
        value == "" ? "not measured" : met
}

function ratio(measure, peer,    ours, theirs) {
    ours = median("bugle", measure)
    theirs = median(peer, measure)
    return ours == "" || theirs == "" ? "" : ours / theirs
}

END {
    print "| | Round trip, 64 B | Rate, 64 B | Bandwidth, 1 MiB | Round trip, busy cores |"
    print "|---|---|---|---|---|"
    contender("Bugle, through two daemons, TLS", "bugle")
    contender("PRRTE's RML, daemon to daemon, clear", "prrte")
    contender("ZeroMQ, direct, clear", "clear")
    contender("ZeroMQ, direct, CURVE", "curve")
    contender("ZeroMQ, two proxies, CURVE", "proxies")
    print ""
    print "| | Bugle | Target | Met |"
    print "|---|---|---|---|"
    target("Round trip, against PRRTE's RML", ratio("round-trip", "prrte"), "at most", 0.5, "×")
    target("Rate, against ZeroMQ direct, clear", ratio("rate", "clear"), "at least", 2, "×")
    target("Bandwidth, against ZeroMQ direct, CURVE", ratio("bandwidth", "curve"), "at least", 2, "×")
    target("Round trip on busy cores, against ZeroMQ through two proxies",
        ratio("busy-round-trip", "proxies"), "at most", 1, "×")
    target("An idle daemon's share of a core", median("bugle", "idle-cpu"), "at most", 0.1, "%")
    target("An idle daemon's private memory", median("bugle", "idle-memory"), "at most", 4, " MiB")
}
