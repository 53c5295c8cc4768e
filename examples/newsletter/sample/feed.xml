<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>A made-up feed</title>
  <id>https://example.org/</id>
  <updated>2026-09-15T09:00:00Z</updated>
  <entry>
    <title>Why 02:30 is a bad time for a cron job</title>
    <id>https://example.org/half-past-two</id>
    <link href="https://example.org/half-past-two"/>
    <updated>2026-09-15T09:00:00Z</updated>
    <summary>Where the clocks change, it may come twice, or not at all.</summary>
  </entry>
  <entry>
    <title>Write, then rename</title>
    <id>https://example.org/write-then-rename</id>
    <link href="https://example.org/write-then-rename"/>
    <updated>2026-09-12T09:00:00Z</updated>
    <summary>How to replace a file so that no reader sees half of it.</summary>
  </entry>
  <entry>
    <title>Exit 0 &amp; other half-truths</title>
    <id>https://example.org/exit-zero</id>
    <link href="https://example.org/exit-zero"/>
    <updated>2026-09-10T09:00:00Z</updated>
    <summary>A job that catches every error never fails, and may never work.</summary>
  </entry>
</feed>
