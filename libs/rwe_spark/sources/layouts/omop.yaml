# OMOP CDM 5.3 and 5.4. Columns are found by name, and those read here have the same names in both.
# Only `person` is required. Without `concept`, a code's system comes from its shape.
sources:
  person: {optional: [month_of_birth, day_of_birth, location_id, gender_source_value]}
  condition_occurrence: {optional: [condition_source_value, condition_source_concept_id, visit_occurrence_id,
                                    condition_status_concept_id]}
  observation: {optional: [observation_source_concept_id, visit_occurrence_id]}
  procedure_occurrence: {optional: [procedure_source_value, procedure_source_concept_id, visit_occurrence_id]}
  drug_exposure: {optional: [drug_exposure_id, drug_exposure_end_date, days_supply, quantity, drug_source_value,
                             drug_type_concept_id]}
  measurement: {optional: [measurement_source_value, value_source_value, unit_concept_id, unit_source_value]}
  visit_occurrence: {optional: [provider_id]}
  provider: {optional: [specialty_concept_id]}
  note: {multiline: true, optional: [visit_occurrence_id]}

tables:
  person:
    - source: person
      lookups:
        - {table: location, key: location_id, by: location_id, take: {zip: zip}}
        - {table: death, key: person_id, by: person_id, take: {death_date: death_date}}
      columns:
        person_id: person_id
        birth_date: >-
          concat(try_cast(year_of_birth AS int), '-', coalesce(nullif(try_cast(month_of_birth AS int), 0), 7),
                 '-', coalesce(nullif(try_cast(day_of_birth AS int), 0), 1))
        sex: decode(try_cast(gender_concept_id AS int), 8532, 'female', 8507, 'male', string(gender_source_value))
        death_date: death_date
        zip: zip

  enrollment:
    - source: observation_period
      columns:
        person_id: person_id
        start_date: observation_period_start_date
        end_date: observation_period_end_date

  encounter:
    - source: visit_occurrence
      lookups:
        - {table: provider, key: provider_id, by: provider_id, take: {specialty: specialty_concept_id}}
      columns:
        internal_medicine: nullif(try_cast(specialty AS int), 0) = 38004456
        person_id: person_id
        encounter_id: visit_occurrence_id
        start_date: visit_start_date
        end_date: visit_end_date
        setting: >-
          CASE WHEN try_cast(visit_concept_id AS int) IN (9201, 262, 8717) THEN 'inpatient'
               WHEN try_cast(visit_concept_id AS int) IN (9203, 8870) THEN 'emergency'
               WHEN try_cast(visit_concept_id AS int) != 0 THEN 'outpatient' END

  # The source's ICD code is preferred to the standard concept, because Quan's lists are ICD.
  diagnosis:
    - source: condition_occurrence
      lookups:
        - &icd
          table: concept
          vocabulary: true
          where: vocabulary_id IN ('ICD9CM', 'ICD10CM', 'ICD10')
          key: concept_id
          by: condition_source_concept_id
          take: {source_system: vocabulary_id, source_code: concept_code}
        - &snomed
          table: concept
          vocabulary: true
          where: vocabulary_id = 'SNOMED' AND domain_id IN ('Condition', 'Procedure', 'Observation')
          key: concept_id
          by: condition_concept_id
          take: {snomed: concept_code}
      columns:
        person_id: person_id
        date: condition_start_date
        system: source_system
        # Where the site has mapped a code that is not ICD, its shape must not be guessed at.
        code: coalesce(source_code, if(snomed IS NULL OR string(condition_source_value) RLIKE '^([A-Z]\\d|\\d{3}\\.)', string(condition_source_value), NULL))
        snomed: snomed
        encounter_id: visit_occurrence_id
        # The statuses "primary" and "secondary": plain, at admission and at discharge.
        position: >-
          CASE WHEN try_cast(condition_status_concept_id AS int) IN (32901, 32902, 32903) THEN 1
               WHEN try_cast(condition_status_concept_id AS int) IN (32907, 32908, 32909) THEN 2 END
    # OMOP moves status and history codes, such as dependence on dialysis, to `observation`.
    - source: observation
      lookups:
        - {<<: *icd, by: observation_source_concept_id}
      skip: {not_a_diagnosis: source_code IS NULL}
      columns:
        person_id: person_id
        date: observation_date
        system: source_system
        code: source_code
        encounter_id: visit_occurrence_id

  procedure:
    - source: procedure_occurrence
      lookups:
        - <<: *icd
          where: vocabulary_id IN ('CPT4', 'HCPCS', 'ICD9Proc', 'ICD10PCS')
          by: procedure_source_concept_id
        - {<<: *snomed, by: procedure_concept_id}
      columns:
        person_id: person_id
        date: procedure_date
        system: source_system
        code: coalesce(source_code, if(snomed IS NULL, string(procedure_source_value), NULL))
        snomed: snomed
        encounter_id: visit_occurrence_id

  drug:
    - source: drug_exposure
      lookups:
        - table: concept
          vocabulary: true
          where: vocabulary_id = 'RxNorm'
          key: concept_id
          by: drug_concept_id
          take: {rxnorm: concept_code, drug_name: concept_name}
      columns:
        person_id: person_id
        date: drug_exposure_start_date
        end_date: drug_exposure_end_date
        days_supply: days_supply
        quantity: quantity
        claim_id: drug_exposure_id
        concept: drug_concept_id
        system: if(rxnorm IS NULL, NULL, 'RXNORM')
        code: coalesce(rxnorm, string(drug_source_value))
        name: drug_name
        # An administration record, or a HCPCS injection, which OMOP files as a drug.
        administered: >-
          try_cast(drug_type_concept_id AS int) IN (32818, 38000179, 38000180) OR string(drug_source_value) LIKE 'J1___'

  lab:
    - source: measurement
      columns:
        person_id: person_id
        date: measurement_date
        concept: measurement_concept_id
        code: measurement_source_value
        value: coalesce(string(value_as_number), string(value_source_value))
        unit: unit_source_value
        unit_concept: unit_concept_id

  note:
    - source: note
      columns: {person_id: person_id, date: note_date, text: note_text, encounter_id: visit_occurrence_id}

  cost:
    - source: cost
      lookups:
        - table: visit_occurrence
          key: visit_occurrence_id
          by: cost_event_id
          take: {visitor: person_id, visit_date: visit_start_date}
      skip:
        not_a_visit: lower(string(cost_domain_id)) != 'visit'
        no_amount: total_paid IS NULL
      columns: {person_id: visitor, date: visit_date, amount: total_paid, encounter_id: cost_event_id}

  hierarchy:
    - source: concept_ancestor
      columns: {system: "'OMOP'", code: descendant_concept_id, ancestor: ancestor_concept_id}
    - source: concept_ancestor
      lookups:
        - {<<: *snomed, by: ancestor_concept_id, take: {above: concept_code}}
        - {<<: *snomed, by: descendant_concept_id, take: {below: concept_code}}
      skip: {other_vocabulary: below IS NULL}
      columns: {system: "'SNOMED'", code: below, ancestor: above}

  atc:
    - source: concept_ancestor
      lookups:
        - table: concept
          vocabulary: true
          where: vocabulary_id = 'ATC' AND length(concept_code) = 3
          key: concept_id
          by: ancestor_concept_id
          take: {atc: concept_code}
      skip: {other_vocabulary: atc IS NULL}
      columns: {concept: descendant_concept_id, group: atc}
