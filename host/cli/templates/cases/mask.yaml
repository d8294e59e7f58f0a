cases:
  - name: every id is hidden
    text: Zoë is EMP-1234, and reports to EMP-77.
    expect: { masked: "Zoë is [EMPLOYEE_ID], and reports to [EMPLOYEE_ID]." }

  - name: a prefix alone is no id
    text: Ids start with EMP-.
    expect: { masked: Ids start with EMP-. }
