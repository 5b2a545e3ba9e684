#!/bin/sh
# Adds the compiler's classes to the JVM's default class archive, so that no flag is needed.
echo "I: archiving the JVM's classes"
home=$(dirname "$(dirname "$(readlink -f /usr/bin/javac)")")
cat >Sample.java <<'END'
import java.util.*;
import java.util.stream.*;

public class Sample {
    record Pair(int number, String text) {}

    public static void main(String[] args) {
        List<Pair> pairs = new ArrayList<>();
        for (int i : new int[] {2, 1}) pairs.add(new Pair(i, new Scanner("a " + i).next()));
        pairs.sort(Comparator.comparing(Pair::number));
        String all = pairs.stream().map(p -> p.text()).collect(Collectors.joining(","));
        String.format("%s %d %.1f", all.replaceAll("a+", "b"), new TreeMap<>(Map.of(1, 2)).size(), 0.5);
    }
}
END
javac -J-XX:DumpLoadedClassList=compile.list Sample.java
java -XX:DumpLoadedClassList=run.list Sample.java
cat "$home/lib/classlist" compile.list run.list | sed 's/ id: [0-9]*$//' | awk '!/^#| source: / && !seen[$0]++' >all.list
java -Xshare:dump -XX:SharedClassListFile=all.list -XX:+UseG1GC -Xmx128m
rm -f "$home/lib/server/classes_nocoops.jsa"
