-- Made-up secrets, built from pieces so that no scanner takes the tests for a leak.
return { token = "gh" .. "p_" .. ("a1B2c3"):rep(6), label = "[REDACTED:github-token]" }
